"""Every class, function and field of evsim that a checkpoint can hold.

A file has only the tags and the field names, which never change. After a rename in the source,
change the place or the attribute in its entry. To add, drop or reinterpret a field is a new format.
"""

from evsim.checkpoint.table import bodies, ground, kernel, loading, maps, minds, service, traffic
from evsim.checkpoint.table.entry import Stored as Stored

TABLE = [
    *kernel.KERNEL,
    *kernel.MODEL,
    *service.SERVICE,
    *service.PATHWAYS,
    *minds.GRAPHS,
    *minds.CONTEXTS,
    *minds.IODA,
    *bodies.BODIES,
    *ground.GROUND,
    *maps.MAPS,
    *traffic.TRAFFIC,
    *loading.LOADING,
]
