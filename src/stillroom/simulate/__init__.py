"""A physical simulator of Wi-Fi channels, the people in them and the radios that measure them."""

from stillroom.simulate.disturbances import DISTURBANCES
from stillroom.simulate.grid_scenes import campus_room, grid_scene
from stillroom.simulate.home import SimulatedHome
from stillroom.simulate.scenes import find_scene, simulate
from stillroom.simulate.simulation import Recording, Scene, Simulation, Truth

__all__ = [
    "DISTURBANCES",
    "Recording",
    "Scene",
    "SimulatedHome",
    "Simulation",
    "Truth",
    "campus_room",
    "find_scene",
    "grid_scene",
    "simulate",
]
