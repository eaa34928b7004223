apiVersion: refit.dev/v1
kind: Policy
metadata:
  name: fleet
spec:
  window: 4h
  minutesPerHost: 20
  maxHostsDown: 2
  waves:
    - [staging]
    - [ml, east, west]
    - [mgmt]
