# The parameters that are most often changed, at their defaults. Copy this file and pass it as
# params_file:=. docs/nodes.md lists them all. A /**/camera section goes to the camera's driver.
/**/detector:
  ros__parameters:
    min_score: 0.5
    min_size: 0.0  # 0 takes the model's
    threads: 1

/**/tracker:
  ros__parameters:
    object_height: 0.0  # metres; with a calibrated camera it gives each track a position
    max_wait: 0.3

/**/viewer:
  ros__parameters:
    show_hidden: true
    show_evidence: false
    show_masks: false

/**/teacher:
  ros__parameters:
    seconds: 8.0
