"""Runs the chart: real Helm, API server and controllers, with stand-ins for the kubelet and kube-proxy."""
