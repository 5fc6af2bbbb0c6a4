import { address, currentAddress } from "./address.js";
import { forgetToken, hasToken } from "./api.js";
import { element, setText } from "./dom.js";
import { clockTime } from "./format.js";
import { pages } from "./pages.js";
import { Poller } from "./poller.js";
import { askForToken } from "./sign-in.js";

const nav = document.querySelector("nav");
const view = document.querySelector("#page");
const problem = document.querySelector("#problem");
const live = document.querySelector("#live");
const search = document.querySelector("#search");
const listed = pages.filter((page) => !page.isUnlisted);
const poller = new Poller({ isLive: () => live.checked && !document.hidden, onSuccess, onFailure });
let loadedAt = null;

function onSuccess() {
  loadedAt = new Date();
  showProblem("");
}

function onFailure(error) {
  if (error.status === 401) return signOut("The gateway no longer accepts this token.");
  showProblem(error.message + (error.isUnreachable && loadedAt ? ` This page is from ${clockTime(loadedAt)}.` : ""));
}

function showProblem(message) {
  setText(problem, message);
  view.classList.toggle("stale", message !== "");
}

function closePage() {
  poller.stop();
  loadedAt = null;
  showProblem("");
  view.replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const each of document.querySelectorAll(".signed-in")) each.hidden = !hasToken();
}

function openPage() {
  closePage();
  const { name, parameters } = currentAddress();
  const page = pages.find((each) => each.name === name) ?? pages[0];
  const { nodes, load, interval, heading: text = page.title } = page.open(parameters, () => poller.refresh());
  const heading = element("h1", { tabindex: -1 }, text);
  document.title = `${text} · Sallyport`;
  search.elements.text.value = page.name === "search" ? (parameters.get("text") ?? "") : "";
  listed.forEach((each, index) => (nav.children[index].ariaCurrent = each === page ? "page" : null));
  view.append(heading, ...nodes);
  heading.focus();
  poller.start(load, interval);
}

async function signOut(reason) {
  forgetToken();
  closePage();
  document.title = "Sallyport";
  await askForToken(reason);
  openPage();
}

nav.append(...listed.map((page) => element("a", { href: address(page.name) }, page.title)));
document.querySelector("#sign-out").addEventListener("click", () => signOut(""));
search.addEventListener("submit", (event) => {
  event.preventDefault();
  const results = address("search", { text: search.elements.text.value.trim() });
  if (location.hash === results) openPage();
  else location.hash = results;
});
window.addEventListener("hashchange", () => hasToken() && openPage());
if (hasToken()) openPage();
else signOut("");
