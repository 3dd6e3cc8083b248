# A CPU head, and GPU workers on AWS that scale from none. Set the image, the region and the
# workers' instance profile, then:  ray up deploy/cluster.yaml
cluster_name: distindex
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

docker:
  image: example.com/distindex:latest  # built from deploy/Dockerfile
  container_name: distindex
  run_options: ["--ulimit nofile=65536:65536"]

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver, and no actor
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}  # decoding needs about a dozen cores to keep a GPU busy
    node_config:
      InstanceType: g6.4xlarge
      IamInstanceProfile: {Name: distindex-worker}  # must allow reading and writing the bucket
      InstanceMarketOptions: {MarketType: spot}  # a lost node costs only its units in progress
      BlockDeviceMappings:  # room for the shards' copies of the index
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 250, VolumeType: gp3}}

setup_commands: []
head_setup_commands: []
worker_setup_commands: []
