# Nightly retraining on a work pool, for teams that run their own Prefect server. Install knnflow
# where the worker runs, edit the parameters, then `prefect deploy --all`. See docs/scheduling.md.
name: knnflow

# The flow comes from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: nightly
    description: Retrain, and promote the new model unless there is evidence against it.
    entrypoint: knnflow.flows.training.training
    parameters:
      sources: ["/srv/knnflow/exports/*.csv"]
      target: diagnosis
      store: /srv/knnflow/artifacts
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    # Runs never overlap, and the backlog after an outage is cancelled rather than queued.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: knnflow
      job_variables:
        env:
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
