#!/usr/bin/env bash
# Runs the ROS tests, or a benchmark, cut off from every network.
#   test/ros/run.sh                       all ROS tests
#   test/ros/run.sh -k viewer             pytest's arguments
#   test/ros/run.sh python -m benchmarks.ros_speed
set -eo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.venv-ros
PATH=$PATH:/usr/sbin:/sbin

skip() {
  echo "The ROS tests are skipped: $1" >&2
  [ -z "${CI:-}" ] || exit 1
  exit 0
}

if [ -z "${ISM_ROS_ISOLATED:-}" ]; then
  [ -f "$venv/built" ] ||
    skip "$(cat "$venv/unavailable" 2>/dev/null || echo "run test/ros/environment/setup.sh first")"
  isolate=(unshare --net --mount)
  [ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
  "${isolate[@]}" true || skip "this user may not make a network namespace"
  ISM_ROS_ISOLATED=1 exec "${isolate[@]}" bash "${BASH_SOURCE[0]}" "$@"
fi

ip link set lo up
# Fast DDS also talks through shared memory, and killed nodes leave their files there.
mount -t tmpfs tmpfs /dev/shm
# play_launch would write into the machine's control groups.
[ ! -d /sys/fs/cgroup ] || mount -t tmpfs -o ro tmpfs /sys/fs/cgroup
unset "${!ROS_@}" "${!_ROS_@}" "${!RMW_@}" "${!FASTRTPS_@}" "${!FASTDDS_@}" COLCON_PREFIX_PATH
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_HOME=/dev/shm/ros
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv/interfaces/install:$venv
export LD_LIBRARY_PATH=$venv/interfaces/install/lib:$venv/lib
PYTHONPATH=$(echo "$venv"/interfaces/install/lib/python3*/site-packages)
export PYTHONPATH=$PYTHONPATH:$root/test/ros/doubles/python
[ -z "${ISM_DATA:-}" ] || ISM_DATA=$(realpath "$ISM_DATA")

cd "$root"
[ "${1:-}" != python ] || exec "$@"
# Without this, a float32 or an int in a float64 field is sent as garbage.
export ROS_PYTHON_CHECK_FIELDS=1
# Most of their time is spent waiting. Each worker gets a network and a ROS home of its own.
worker="env -u ISM_ROS_ISOLATED bash test/ros/run.sh python"
[ $# != 0 ] || set -- -p no:rerunfailures --dist load --tx "${ISM_ROS_WORKERS:-4}*popen//python=$worker"
exec python -m pytest -o testpaths=test/ros -o cache_dir="$venv/pytest_cache" "$@"
