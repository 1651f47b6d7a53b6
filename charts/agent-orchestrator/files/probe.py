# Not an httpGet, which would keep restarting an image from before the controller had probes.
import http.client
import importlib.util
import os
import sys

if importlib.util.find_spec("orchestrator.controller.probes"):
    connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["AGENT_CONTROLLER_HEALTH_PORT"]))
    connection.request("GET", sys.argv[1])
    if (response := connection.getresponse()).status != 200:
        sys.exit(response.read().decode())
