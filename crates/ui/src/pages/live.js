// Renews the page while its application runs. What is open, scrolled or selected stays as it is.
const INTERVAL_MS = 1500;

function carryOver(from, to) {
  const scrolled = [...from.querySelectorAll(".wide")].map((box) => box.scrollLeft);
  for (const open of from.querySelectorAll("details[open][id]")) {
    to.querySelector(`#${open.id}`)?.setAttribute("open", "");
  }
  from.replaceWith(to);
  to.querySelectorAll(".wide").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
}

async function renew() {
  if (!document.hidden && getSelection().isCollapsed) {
    const text = await fetch(location.href).then((reply) => reply.text()).catch(() => null);
    const fresh = new DOMParser().parseFromString(text ?? "", "text/html");
    document.getElementById("offline").hidden = fresh.querySelector("main") !== null;
    for (const part of fresh.querySelector(".application") ? [".application", "main"] : []) {
      carryOver(document.querySelector(part), fresh.querySelector(part));
    }
  }
  setTimeout(renew, INTERVAL_MS);
}

setTimeout(renew, INTERVAL_MS);
