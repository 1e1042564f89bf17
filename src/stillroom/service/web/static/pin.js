// The service knows which changes need the PIN, so it is asked for when one is refused.

import { request } from "./api.js";
import { $, capitalised, toast } from "./dom.js";

const dialog = $("#pin");
const form = $("form", dialog);
let retry;

/** Resolves with the answer once the change is made, or with nothing if it fails or is given up. */
export async function change(method, path, body = {}) {
  try {
    return await request(method, path, body);
  } catch (error) {
    if (error.status !== 403) return void toast(error);
    let answer;
    retry = async (code) => (answer = await request(method, path, { ...body, code }));
    $(".error", dialog).textContent = "";
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
    return answer;
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const code = form.code.value;
  form.reset();
  try {
    await retry(code);
    dialog.close();
  } catch (error) {
    $(".error", dialog).textContent = capitalised(error.message);
  }
});
dialog.addEventListener("close", () => form.reset());
