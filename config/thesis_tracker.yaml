# The tracker of Clark's thesis (2005, chapter 4): the baseline for the default one.
# It serves `ism-tracker track --config` and the tracker node alike.
/**/detector:
  ros__parameters:
    search_period: 0.0

/**/tracker:
  ros__parameters:
    appearance: patch_run  # or patch_frequency; either is multiplied by the location probability
    assignment: greedy
    confirm_hits: 3
    sure_score: 1.0
    coast_frames: 4
    camera_motion: false
