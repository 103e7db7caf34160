"""Situated bodies: perception, influence and reaction, ground and roads."""

# evsim.checkpoint.table lists what a checkpoint holds of this package. All else is made again from
# that, mostly by cached properties, as objects that refer to each other load in no fixed order.

from evsim.bodies.body import Body, perceived
from evsim.bodies.environment import LAWS, Environment
from evsim.bodies.frames import Frame
from evsim.bodies.influences import Move, Push
from evsim.bodies.land.ground import Ground
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.listeners import Change
from evsim.bodies.motion.active import Feedback
from evsim.bodies.motion.collisions import Collisions
from evsim.bodies.motion.laws import KeepOnFloor, Limits
from evsim.bodies.motion.physics import listen
from evsim.bodies.motion.placing import NoRoom, place
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.processes.doors import Door
from evsim.bodies.processes.fields import Emit, Field
from evsim.bodies.roads.crossing import Crossing
from evsim.bodies.roads.junction import Junction
from evsim.bodies.roads.laws import IntelligentDriver
from evsim.bodies.roads.light import Light
from evsim.bodies.roads.road_map import Roads
from evsim.bodies.roads.vehicle import Drive, Vehicle
from evsim.bodies.sight.frustums import PedestrianView, Pyramid, Sphere
from evsim.bodies.sight.perception import Percept
from evsim.bodies.walking.crowds import GiveWay, Pedestrian
from evsim.bodies.walking.seeking import Seek

__all__ = [
    "LAWS",
    "Body",
    "Change",
    "Collisions",
    "Crossing",
    "Door",
    "Drive",
    "Emit",
    "Environment",
    "Feedback",
    "Field",
    "Frame",
    "GiveWay",
    "Ground",
    "Heightmap",
    "IntelligentDriver",
    "Junction",
    "KeepOnFloor",
    "Light",
    "Limits",
    "Move",
    "NoRoom",
    "Pedestrian",
    "PedestrianView",
    "Percept",
    "Push",
    "Pyramid",
    "Reaction",
    "Roads",
    "Seek",
    "Sphere",
    "Vehicle",
    "listen",
    "perceived",
    "place",
]
