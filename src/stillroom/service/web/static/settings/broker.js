// The MQTT broker, through which Home Assistant finds the alarm.

import { isInHomeAssistant } from "../api.js";
import { card, html, render, row } from "../dom.js";
import { capitalised } from "../words.js";
import { VERBATIM, askForm, askToRemove, button, field, numberField, numberIn, tick } from "./forms.js";

const PATH = "api/setup/mqtt";

function askBroker(mqtt) {
  function send({ host, port, login, secret, tls, panel }) {
    const body = { host: host.value, port: numberIn(port), username: login.value.trim() || null, tls: tls.checked, panel: panel.checked };
    return ["PATCH", PATH, secret.value ? { ...body, password: secret.value } : body];
  }
  askForm(
    { title: "MQTT broker", send },
    field("Host", "host", mqtt?.host, { required: "", placeholder: "homeassistant.local", ...VERBATIM }),
    numberField("Port", "port", mqtt?.port, { min: 1, max: 65535, step: 1, placeholder: "1883, or 8883 with TLS" }),
    field("User name", "login", mqtt?.username, VERBATIM),
    field("Password", "secret", "", { type: "password", autocomplete: "new-password", placeholder: mqtt?.has_password ? "Kept unless you type another" : "" }),
    tick("Use TLS", "tls", mqtt?.tls),
    tick("Give Home Assistant an alarm panel", "panel", mqtt?.panel ?? true),
  );
}

function entry(mqtt, status) {
  const edit = button(mqtt ? "Edit…" : "Set a broker…", () => askBroker(mqtt));
  if (mqtt) {
    const consequence = isInHomeAssistant ? "Home Assistant’s own broker is used, if it has one." : "Home Assistant will no longer hear from the alarm.";
    return row(mqtt.host, capitalised(status ?? "connecting"), edit, button("Remove…", () => askToRemove("Remove the broker?", consequence, PATH)));
  }
  if (status) return row("Home Assistant’s own broker", capitalised(status), edit);
  const advice = isInHomeAssistant ? "Install the Mosquitto broker app, and Stillroom finds it." : "With an MQTT broker, Home Assistant finds the alarm by itself.";
  return row("Not connected", advice, edit);
}

const list = html("ul", { class: "list" });
export const node = card("broker", "Home Assistant", list);

export function showSetup({ mqtt, mqtt_status }) {
  render(list, [mqtt, mqtt_status], () => [entry(mqtt, mqtt_status)]);
}
