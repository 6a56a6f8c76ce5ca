"""`ray start` for a node that talks to loopback alone."""

from ray._private import ray_constants, services
from ray._private.node import Node
from ray.scripts.scripts import main

assert Node.start_api_server and services.get_node_ip_address, "Ray has changed: see what it now looks up"
# The head's API server asks the clouds' metadata addresses and posts a report, even with the dashboard and
# usage statistics off. Actors don't need it.
Node.start_api_server = lambda *_, **__: None
# Several nodes, as Linux allows by default, but without looking for a route to the outside.
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_: "127.0.0.1"
main()
