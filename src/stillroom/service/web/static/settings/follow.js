// Leaving another alarm panel, such as Alarmo, in charge.

import { get } from "../api.js";
import { card, html, muted, render, row } from "../dom.js";
import { VERBATIM, askForm, button, field, tick } from "./forms.js";

const ALARMO = { name: "Alarmo", topic: "alarmo/state", alerts: false };
const PATH = "api/setup/follow";

const list = html("ul", { class: "list" });
export const node = card("follow", "Another alarm panel", list);

function askToFollow(panel) {
  const send = ({ panelName, topic, alerts }) => ["PATCH", PATH, { name: panelName.value, topic: topic.value, alerts: alerts.checked }];
  askForm(
    { title: "Follow another panel", verb: "Follow", send },
    muted("It arms, disarms and sounds the siren; Stillroom follows its modes and keeps the clips. In Alarmo, switch on MQTT and add Stillroom’s person sensors."),
    field("Its name", "panelName", panel.name, { required: "", maxlength: 64 }),
    field("The MQTT topic of its state", "topic", panel.topic, { ...VERBATIM, required: "" }),
    tick("Send Stillroom’s alerts of an intruder too", "alerts", panel.alerts),
  );
}

const askToStop = ({ name }) =>
  askForm({ title: `Stop following ${name}?`, verb: "Stop", send: () => ["DELETE", PATH] }, muted("Stillroom takes over in the present mode, with its own delays and its own panel in Home Assistant."));

export async function showSetup() {
  const panel = await get(PATH).catch(() => undefined);
  if (panel === undefined) return;
  render(list, panel, () => [
    panel
      ? row(`${panel.name} is in charge`, panel.topic, button("Change…", () => askToFollow(panel)), button("Stop…", () => askToStop(panel)))
      : row("Stillroom is in charge", "If you have Alarmo, let it do the arming.", button("Follow another panel…", () => askToFollow(ALARMO))),
  ]);
}
