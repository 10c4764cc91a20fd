"""What runs in the worker process, which has no scene and no Qt."""

RESULT = "result"  # the folder within a job's that holds a result on its way to or from the worker
