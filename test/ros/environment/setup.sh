#!/usr/bin/env bash
# Builds .venv-ros: real rclpy, colcon, cv_bridge and a launcher, on a machine without ROS.
# Does nothing when it is up to date. Where it cannot be built it leaves the reason in
# .venv-ros/unavailable for run.sh, and fails only if CI is set.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$(cd "$here/../../.." && pwd)/.venv-ros
# cv_bridge is compiled for the distribution's own Python.
python=/usr/bin/python3
debian_packages=(
  iproute2 libz3-4 make python3-cv-bridge python3-dev python3-tf2 python3-venv
  python3-hypothesis python3-jinja2 python3-matplotlib python3-pil python3-scipy
  python3-aiohttp python3-sklearn python3-tqdm python3-yaml
  python3-colcon-bash python3-colcon-python-setup-py python3-colcon-recursive-crawl
  python3-colcon-ros
)

unavailable() {
  mkdir -p "$venv"
  rm -f "$venv/built"
  echo "$1" >"$venv/unavailable"
  echo "The ROS test environment cannot be built: $1" >&2
  [ -z "${CI:-}" ] || exit 1
  exit 0
}

install_debian_packages() {
  local missing=() package
  for package in "${debian_packages[@]}"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  command -v cmake >/dev/null || missing+=(cmake)
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || unavailable "it takes root to run: apt-get install ${missing[*]}"
  echo "Installing ${missing[*]}"
  apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      "${missing[@]}" >/dev/null ||
    unavailable "apt-get could not install ${missing[*]}"
}

install_wheels() {
  "$python" -m venv "$venv"
  touch "$venv/COLCON_IGNORE"
  # The tests have no network. These are for those that install, and for the one on NumPy 2.
  local newest=('numpy>=2' opencv-python-headless scipy)
  "$venv/bin/pip" download -q --dest "$venv/wheels" "${newest[@]}" setuptools wheel
  "$venv/bin/pip" download -q --dest "$venv/wheels" rosbags huggingface_hub onnx onnxruntime \
    safetensors "numpy==$("$python" -c 'import numpy; print(numpy.__version__)')"
  "$venv/bin/pip" install -q --no-index --find-links "$venv/wheels" --no-compile \
    --target "$venv/numpy2" "${newest[@]}"
  "$venv/bin/pip" install -q -r "$here/requirements.txt"
  # Humble's and Jazzy's pytest, for the test of `colcon test`.
  for version in 6.2.5 7.4.4; do
    "$venv/bin/pip" install -q --no-compile --target "$venv/pytest-$version" "pytest==$version"
  done
  # The wheels carry their build machine's include paths, on which CMake fails.
  sed -i 's|"/opt/python/[^"]*"|""|' "$venv"/share/*/cmake/*generator_pyExport.cmake
  # This folder alone: beside it lie ROS 1 messages.
  ln -s /usr/lib/python3/dist-packages/cv_bridge "$venv"/lib/python3*/site-packages/
  # play_launch is linked against this name, but works with whichever Python it finds.
  ln -s "$("$python" -c 'from sysconfig import get_config_var as get
print(get("LIBDIR") + "/" + get("INSTSONAME"))')" "$venv/lib/libpython3.10.so.1.0"
}

build_interfaces() {
  local folder name
  for folder in "$here"/interfaces/*/; do
    name=$(basename "$folder")
    mkdir -p "$venv/interfaces/src"
    cp -r "$folder" "$venv/interfaces/src/$name"
    cp "$here/interfaces/CMakeLists.txt" "$venv/interfaces/src/$name/"
    sed "s/@NAME@/$name/" "$here/interfaces/package.xml.in" \
      >"$venv/interfaces/src/$name/package.xml"
  done
  cd "$venv/interfaces"
  PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv \
    colcon build --merge-install --cmake-args -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Release \
    -DPython3_EXECUTABLE="$venv/bin/python"
}

[ "$(uname -sm)" = "Linux x86_64" ] || unavailable "the ROS wheels are for Linux on x86_64 only"
command -v dpkg-query >/dev/null || unavailable "cv_bridge comes from Debian's or Ubuntu's packages"
command -v c++ >/dev/null || unavailable "there is no C++ compiler to build vision_msgs with"
install_debian_packages

# A venv cannot be moved, so its path is part of what it was built from.
recipe=$(cd "$here" && { echo "$venv"; "$python" -V; find . -type f | sort | xargs cat; } | sha256sum)
[ "$(cat "$venv/built" 2>/dev/null)" != "$recipe" ] || exit 0

echo "Building the ROS test environment in $venv, which takes a few minutes"
rm -rf "$venv"
mkdir -p "$venv"
unset PYTHONPATH
# In a condition, bash would ignore `set -e` inside the subshell.
set +e
(set -e; install_wheels; build_interfaces) >"$venv/build.log" 2>&1
status=$?
set -e
[ $status = 0 ] || { tail -n 30 "$venv/build.log" >&2; unavailable "see $venv/build.log"; }
echo "$recipe" >"$venv/built"
