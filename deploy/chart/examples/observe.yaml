# The first step: no scheduler, no change to any workload, and a history that outlives the step.
mode: observe
persistence:
  enabled: true
