// Forms are sent in the background, so that a refusal shows beside the form and nothing typed is lost.

function confirmed(question, label) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector(".primary").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

function showProblem(form, problem) {
  const home = form.matches(".action") ? document.getElementById("messages") : form;
  home.prepend(problem);
  home.querySelector(":scope > h2")?.after(problem);
  // A refused form may have changed its record all the same.
  if (problem.dataset.version) form.elements.version.value = problem.dataset.version;
  for (const folded of form.querySelectorAll("details")) folded.open = true;
  // A message about a field starts with its name in the API, which it does not need once it stands under that field.
  const field = form.elements.namedItem(problem.textContent.trim().split(":")[0]);
  const place = field?.closest?.(".field");
  if (place) {
    place.after(problem);
    problem.lastElementChild.textContent = problem.textContent.trim().slice(`${field.name}: `.length);
  }
  field?.setAttribute?.("aria-invalid", "true");
  field?.focus?.();
  problem.scrollIntoView({ block: "nearest" });
}

function unreachable() {
  const problem = Object.assign(document.createElement("div"), { id: "problem", className: "notice bad", role: "alert" });
  problem.textContent = "The server did not answer. Check whether the change was made before you try again.";
  return problem;
}

// A page outlives its session, and so does what was typed in it. Its forms take the token of the browser's present
// session, but only if that is the same user's. Returns the notice that says why not.
async function adoptSession() {
  const author = document.body.dataset.user;
  if (!author) return null;
  const { user, csrf } = await (await fetch("/console/session")).json();
  if (user !== author) return document.getElementById(user ? "other-user" : "signed-out");
  for (const field of document.getElementsByName("csrf")) field.value = csrf;
  return null;
}

async function send(form, button) {
  const interruption = await adoptSession();
  if (interruption && form.getAttribute("action") === "/console/sign-out") return location.reload();
  if (interruption) {
    interruption.hidden = true;
    return showProblem(form, Object.assign(interruption.cloneNode(true), { id: "problem", hidden: false }));
  }
  const reply = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
    method: "POST",
    body: new FormData(form, button),
    headers: { "X-Forecourt-Script": "1" },
  });
  if (reply.status === 204) return location.assign(reply.headers.get("Location"));
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) return showProblem(form, page.getElementById("problem") ?? unreachable());
  const part = page.getElementById(form.dataset.into ?? "main");
  document.getElementById(part.id).replaceWith(part);
  part.focus();
  document.dispatchEvent(new Event("replaced"));
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  // A button may stand outside its form.
  const busy = [form, button].filter(Boolean);
  for (const element of busy) element.ariaBusy = "true";
  try {
    if (form.dataset.confirm && !(await confirmed(form.dataset.confirm, button.textContent))) return;
    document.getElementById("problem")?.remove();
    for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
    await send(form, button);
  } catch {
    showProblem(form, unreachable());
  } finally {
    for (const element of busy) element.ariaBusy = null;
  }
});

// Back from signing in, in another tab.
addEventListener("focus", async () => {
  const notices = document.querySelectorAll("[data-interruption]:not([hidden])");
  if (notices.length && !(await adoptSession())) for (const notice of notices) notice.hidden = true;
});

// A result no longer holds once its form has changed. A text field's `change` comes only on blur, when clearing the
// result would move the page under the click that caused it.
document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.into) document.getElementById(target.form.dataset.into).replaceChildren();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-filters] select")) target.form.requestSubmit();
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches("[data-filters]")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
}, true);

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-opens]")) button.nextElementSibling.showModal();
  if (button?.matches("[data-closes]")) button.closest("dialog").close();
  if (button?.matches("[data-copies]")) {
    const source = document.getElementById(button.dataset.copies);
    getSelection().selectAllChildren(source);
    // A page that came over plain HTTP has no clipboard.
    await navigator.clipboard?.writeText(source.textContent);
    button.textContent = navigator.clipboard ? "Copied" : "Press Ctrl-C";
  }
});
