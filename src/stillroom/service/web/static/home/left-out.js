// Leaving rooms out for one arming.

import { html, muted, setText } from "../dom.js";
import { askForm, choice, group, tick, ticked } from "../settings/forms.js";

const MODES = { arm_away: "Away", arm_home: "Home", arm_night: "Night" };

export const node = html("button", { id: "leave-out", click: ask });

let latest;

function ask() {
  const { zones, left_out, mode } = latest;
  const rooms = group("Not guarded", ...Object.keys(zones).map((name) => tick(name, "room", left_out.includes(name), name)));
  const send = (fields) =>
    mode ? ["PUT", "api/left-out", { zones: ticked(rooms) }] : ["POST", "api/alarm", { action: fields.mode.value, leave_out: ticked(rooms) }];
  askForm(
    { title: "Leave a room out", verb: mode ? "Save" : "Arm", send },
    muted("Only until the alarm is next disarmed."),
    rooms,
    !mode && choice("Mode", "mode", MODES, "arm_away"),
  );
}

export function show(state) {
  latest = state;
  node.hidden = state.in_charge !== null || Object.keys(state.zones).length < 2 || ["pending", "triggered"].includes(state.alarm);
  setText(node, state.left_out.length ? "Change what is left out…" : state.mode ? "Leave a room out…" : "Arm with a room left out…");
}
