// The test alert, and how it fared with each recipient.

import { request } from "./api.js";
import { $, html, toast } from "./dom.js";

const NOBODY = "No phone is told of an alarm: the config lists no addresses under [notify].";

const outcome = ({ recipient, delivered, cause }) =>
  delivered
    ? html("p", {}, `${recipient}: delivered`)
    : html("p", { class: "error" }, `${recipient}: not delivered: ${cause}`);

export async function sendTestAlert({ currentTarget: button }) {
  const results = $("#alerts [role=status]");
  button.disabled = true;
  results.replaceChildren(html("p", { class: "muted" }, "Sending…"));
  try {
    const deliveries = await request("POST", "api/test-alert");
    results.replaceChildren(...deliveries.map(outcome));
    if (!deliveries.length) results.append(html("p", { class: "muted" }, NOBODY));
  } catch (error) {
    results.replaceChildren();
    toast(error);
  }
  button.disabled = false;
}
