// Adding a sensor: a USB board that was found, or one that is reached over the network.

import { request } from "../api.js";
import { commandButton } from "../commands.js";
import { card, html, muted, render, row } from "../dom.js";
import { withPin } from "../pin.js";
import { capitalised } from "../words.js";
import { VERBATIM, askForm, button, choice, field, numberField } from "./forms.js";

const CHECKUP_S = 30;
const REQUIRED = { required: "", ...VERBATIM };

const KINDS = {
  serial: {
    title: "A board on USB",
    fields: (path) => [field("Serial port", "path", path, { placeholder: "/dev/ttyUSB0", ...REQUIRED })],
    source: ({ path }) => path.value,
  },
  udp: {
    title: "A RuView or UDP board",
    fields: () => [
      numberField("UDP port", "port", 5005, { min: 1, max: 65535, step: 1, required: "" }),
      muted("Point the board at this computer and this port. The first board that is heard gets the name. Further boards on the port show up here as new senders."),
    ],
    source: ({ port }) => `udp://0.0.0.0:${port.value}`,
  },
  espectre: {
    title: "An ESPectre 3 board",
    fields: () => [
      field("The board’s address", "host", "", { placeholder: "192.168.1.40", ...REQUIRED }),
      field("Origin, if the board asks for one", "origin", "", VERBATIM),
      muted("Streaming pauses the board’s own detection. Stillroom sends no Origin unless you give one that your board admits."),
    ],
    source({ host, origin }) {
      const address = host.value.trim().replace(/^\w+:\/\/|\/$/g, "");
      return `espectre://${address}${origin.value.trim() && `?origin=${origin.value.trim()}`}`;
    },
  },
  other: {
    title: "Another source address",
    fields: () => [field("Source address", "source", "", { placeholder: "tcp://192.168.1.40:5500", ...REQUIRED })],
    source: ({ source }) => source.value,
  },
};

const notice = (tone, text) => html("p", { class: "notice", "data-tone": tone }, text);

export function signalOf({ rate_hz, rssi_dbm }) {
  return [rate_hz !== null && `${Math.round(rate_hz)} packets/s`, rssi_dbm !== null && `${Math.round(rssi_dbm)} dBm`].filter(Boolean).join(" · ");
}

function askNewSensor(kind, path) {
  const picker = choice("Kind", "kind", Object.fromEntries(Object.entries(KINDS).map(([key, { title }]) => [key, title])), kind);
  const [details, findings] = [html("div", { class: "stack" }), html("div", { class: "stack", role: "status" })];
  const source = () => KINDS[form.elements.kind.value].source(form.elements);

  function showKind() {
    details.replaceChildren(...KINDS[form.elements.kind.value].fields(path));
    findings.replaceChildren();
  }

  async function check() {
    if (![...details.querySelectorAll("input")].every((input) => input.reportValidity())) return;
    findings.replaceChildren(muted("Listening for a few seconds…"));
    const listen = (pin) => request("POST", "api/setup/checkup", { source: source(), ...pin }, { patienceS: CHECKUP_S });
    try {
      const checkup = await withPin(listen);
      findings.replaceChildren(...(checkup?.findings ?? []).map(({ message, fatal }) => notice(fatal ? "danger" : "warning", capitalised(message))));
      if (checkup?.usable) findings.prepend(notice("quiet", `It can guard a room: ${signalOf(checkup)}`));
      if (checkup && form.elements.path) form.elements.path.value = checkup.source; // at the right baud rate
    } catch (error) {
      findings.replaceChildren(notice("danger", capitalised(error.message)));
    }
  }

  const form = askForm(
    { title: "Add a sensor", verb: "Add", send: (fields) => ["POST", "api/sensors", { name: fields.title.value, source: source() }] },
    nameField(""),
    picker,
    details,
    commandButton({}, check, "Check it first"),
    findings,
  );
  picker.addEventListener("change", showKind);
  showKind();
}

export const nameField = (name) => field("Name", "title", name, { required: "", maxlength: 64, placeholder: "Such as Hall" });

const welcome = html(
  "ol",
  { class: "steps" },
  ...["Add each board as a sensor.", "Make zones, to say which rooms are armed at home and at night.", "Add your phone under Alerts, and send a test.", "Under Test, walk through each room."].map((step) => html("li", {}, step)),
);
const ports = html("ul", { class: "list" });
export const node = card(
  "new-sensor",
  "Add a sensor",
  welcome,
  ports,
  html("div", { class: "row" }, muted("A board that you plug into this computer shows up here."), button("Add a sensor…", () => askNewSensor("udp"))),
);
welcome.hidden = true;

export function showSetup({ sensors, free_ports }) {
  welcome.hidden = sensors.length > 0;
  render(ports, free_ports, () =>
    free_ports.map(({ device, path, description }) => row(device, description, button("Use this board…", () => askNewSensor("serial", path)))),
  );
}
