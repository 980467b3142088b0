# From this folder: databricks bundle deploy --var ledger=main.bank.transfers
# docs/clusters.md explains the choices. The node types are those of AWS.
bundle:
  name: latentspark

variables:
  ledger:
    description: The table or Delta path of the transfers, with the columns src, dst and time.
  schema:
    description: The catalog and schema that get the results' tables.
    default: main.default
  volume:
    description: A folder in a volume, for results, reports, the history and work files.
    default: /Volumes/main/default/latentspark
  cpu_node:
    default: r6id.2xlarge
  gpu_node:
    default: g5.2xlarge

artifacts:
  latentspark:
    type: whl
    # A job installs a wheel's requirements, and the runtime must keep its own Spark and Delta.
    build: LATENTSPARK_WITHOUT_SPARK=1 python3 -m pip wheel --no-deps --wheel-dir dist ../..

resources:
  jobs:
    nightly:
      name: latentspark nightly
      schedule:
        quartz_cron_expression: 0 30 2 * * ?
        timezone_id: UTC
      max_concurrent_runs: 1
      job_clusters:
        - job_cluster_key: cpu
          new_cluster:
            spark_version: 17.3.x-cpu-ml-scala2.13
            node_type_id: ${var.cpu_node}
            num_workers: 2
            data_security_mode: SINGLE_USER
        - job_cluster_key: gpu
          new_cluster:
            spark_version: 17.3.x-gpu-ml-scala2.13
            node_type_id: ${var.gpu_node}
            driver_node_type_id: ${var.gpu_node}
            num_workers: 1
            data_security_mode: SINGLE_USER
            spark_conf:
              # The runtime's default of 1 would hold every stage to one task a GPU.
              spark.task.resource.gpu.amount: "0.125"
      tasks:
        - task_key: scan
          job_cluster_key: cpu
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: latentspark
            entry_point: latentspark
            parameters:
              - scan
              - ${var.ledger}
              - --lookback=60d
              - --history=${var.volume}/history
              - --out=${var.volume}/scan
              - --tables=${var.schema}.scan
        - task_key: motifs
          depends_on:
            - task_key: scan
          job_cluster_key: gpu
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: latentspark
            entry_point: latentspark
            parameters:
              - motifs
              - ${var.ledger}
              - --directed
              - --device=cuda
              - --out=${var.volume}/motifs
              - --tables=${var.schema}.motifs

targets:
  dev: # which pauses the schedule
    mode: development
    default: true
  prod:
    mode: production
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/${bundle.name}/prod
