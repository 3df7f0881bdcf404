import pytest
from playwright.async_api import expect

from forecourt.access import sessions
from tests.support.accessibility import violations
from tests.support.console import new_user

PASSWORD = "a long enough password"


async def sign_in(page, email):
    await page.wait_for_load_state()
    await page.get_by_label("E-mail address").fill(email)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("main")).to_contain_text(f"signed in as {email}")


@pytest.fixture
async def idle(serve):
    return await serve(worker=False)


async def test_opening_another_users_link_signs_nobody_in(idle, console):
    page, newcomer = await console(idle), await new_user(idle, "viewer", email="new@example.com")
    await page.goto(await sessions.link_for(idle.db, idle.settings, newcomer), wait_until="networkidle")
    assert await idle.db.fetchval("SELECT count(*) FROM access.sign_in_links") == 1
    await expect(page.get_by_role("main")).to_contain_text("You are signed in as admin@example.com")
    assert await violations(page) == []


async def test_an_edit_outlives_its_session_and_is_sent_only_as_its_author(idle, console):
    await idle.put_dealer("lakeside")
    for email in ("admin@example.com", "other@example.com"):
        await new_user(idle, email=email, password=PASSWORD)
    page = await console(idle)
    await page.goto("/console/dealers/lakeside")
    await page.get_by_label("Region").fill("Great Lakes")
    save = page.get_by_role("button", name="Save dealer")

    await idle.db.execute("UPDATE access.sessions SET expires_at = now()")
    await save.click()
    async with page.context.expect_page() as opened:
        await page.get_by_role("alert").get_by_role("link", name="Sign in again").click()
    assert await violations(page) == []
    tab = await opened.value
    await sign_in(tab, "other@example.com")
    await save.click()
    await expect(page.get_by_role("alert")).to_contain_text("Someone else has signed in")
    assert (await idle.get("/v1/dealers/lakeside"))["region"] != "Great Lakes"

    await tab.wait_for_load_state()
    await tab.get_by_role("button", name="Sign out").click()
    await tab.wait_for_url("**/sign-in")
    await tab.goto("/console/signed-in")
    await sign_in(tab, "admin@example.com")
    await expect(page.get_by_role("alert")).to_be_visible()
    await page.evaluate("dispatchEvent(new Event('focus'))")  # A headless browser keeps every tab focused.
    await expect(page.get_by_role("alert")).to_be_hidden()
    await save.click()
    await expect(page.get_by_role("status")).to_contain_text("Saved lakeside")
    assert (await idle.get("/v1/dealers/lakeside"))["region"] == "Great Lakes"


async def test_when_its_session_ends_a_live_page_leaves_unless_it_holds_an_edit(idle, console):
    editing = await console(idle)
    await editing.goto("/console/users")
    await editing.get_by_role("button", name="New user").click()
    await editing.get_by_label("E-mail address").fill("half-typed@")
    async with editing.context.expect_page() as opened:
        await editing.evaluate("void open('/console/users')")
    reading = await opened.value
    await reading.wait_for_url("**/console/users")

    await idle.db.execute("UPDATE access.sessions SET expires_at = now()")
    await reading.wait_for_url("**/console/sign-in?*")
    await expect(editing.locator("#signed-out")).to_be_visible()
    await expect(editing.get_by_label("E-mail address")).to_have_value("half-typed@")
