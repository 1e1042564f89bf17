"""The whole service at one moment, as /api/state gives it."""

from stillroom.service import status
from stillroom.service.alarm_system import AlarmSystem
from stillroom.service.schemas import StateView


def state_view(system: AlarmSystem) -> StateView:
    with system.lock:
        now, registry, controller = system.clock.now(), system.registry, system.controller
        admission = system.admission
        sensors = {
            name: status.sensor_view(
                name, registry, admission, system.sources[sensor.setup.source], now.steady_s
            )
            for name, sensor in registry.sensors.items()
        }
        return StateView(
            alarm=controller.panel.state,
            mode=controller.panel.mode,
            remaining_s=controller.panel.remaining_s(now.steady_s),
            changed_at=controller.changed_at,
            changed_by=controller.changed_by,
            changed_by_name=controller.changed_by_name,
            in_charge=controller.follow.name if controller.follow else None,
            in_charge_unheard=system.panel_doubt(now.steady_s) is not None,
            left_out=controller.left_out,
            pin_set=system.pin.is_set,
            unguarded=controller.unguarded(),
            still_inside=controller.still_inside.occupied(now.steady_s),
            simulated=any(sensor.simulated for sensor in sensors.values()),
            sensors=sensors,
            zones=status.zone_views(registry, controller, now.steady_s),
            new_senders=status.new_sender_views(registry, admission, now.steady_s),
            sources={
                name: status.source_view(source, admission.ignored[name])
                for name, source in system.sources.items()
            },
            problems=system.problems(now.steady_s),
            outage=controller.outage,
            unacknowledged=list(map(status.incident_view, system.incidents.unacknowledged())),
            incidents_revision=system.incidents.revision,
            now_at=now.wall_at,
        )
