"""What a PUT answers can be edited and sent back."""

import pytest

BODIES = {
    "/v1/dealers/north": {"name": "North"},
    "/v1/inventory/feeds/daily": {"url": "https://user:secret@feeds.example.com/stock.csv?key=1"},
    "/v1/pricing/mappings/AFS": {"values": {"condition": "new"}},
    "/v1/notification/recipients/ann": {"email": "ann@example.com"},
    "/v1/webhooks": {"url": "https://hooks.example.com/in", "topics": ["order_outcome"]},
}


@pytest.mark.parametrize("path", BODIES)
async def test_a_reply_is_taken_back_and_a_typo_is_not(start_store, path):
    store, body = await start_store(worker=False), BODIES[path]
    if path == "/v1/webhooks":
        path += f"/{(await store.post(path, body))['id']}"
    shown = (await store.api.put(path, json=body)).raise_for_status().json()

    again = (await store.api.put(path, json=shown)).raise_for_status().json()
    assert again | {"dueAt": None} == shown | {"dueAt": None}
    refused = await store.api.put(path, json=shown | {"nmae": "x"})
    assert refused.status_code == 422 and "nmae" in refused.text
