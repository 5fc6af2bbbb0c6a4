import { keepTokenIfAccepted } from "./api.js";

const form = document.getElementById("sign-in");
const input = document.getElementById("token");
const problem = document.getElementById("sign-in-problem");

/** Resolves once the gateway has accepted a token. */
export function askForToken(reason) {
  problem.textContent = reason;
  form.hidden = false;
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      problem.textContent = "";
      try {
        await keepTokenIfAccepted(input.value.trim());
        form.reset();
        form.hidden = true;
        resolve();
      } catch (error) {
        problem.textContent = error.status === 401 ? "That is not this gateway's admin token." : error.message;
        input.select();
      }
    };
  });
}
