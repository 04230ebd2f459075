PYTHON ?= python3
HUMBLE_PYTHON ?= python3.10
DEV := .venv-dev
HUMBLE := .venv-humble
CORE := --ignore test/ros --numprocesses 2 --dist loadfile

.PHONY: demo test test-core test-ros test-humble lint benchmark clean

demo: .venv/ready
	.venv/bin/ism-tracker demo

# The workers outnumber the cores, so idle threads must sleep and not spin.
test: export OMP_WAIT_POLICY := PASSIVE
test: export OPENBLAS_THREAD_TIMEOUT := 4
test: export OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER := 0
test: export OPENCV_THREAD_POOL_ACTIVE_WAIT_MAIN := 0
test: $(DEV)/ready
	test/ros/environment/setup.sh
	@# Side by side, since the ROS tests spend most of their time waiting.
	$(MAKE) --no-print-directory --keep-going --jobs 2 --output-sync test-core test-ros

test-core: $(DEV)/ready
	$(DEV)/bin/pytest $(CORE)

test-ros:
	test/ros/run.sh

test-humble: $(HUMBLE)/ready $(DEV)/ready
	$(HUMBLE)/bin/pytest $(CORE) -m "not peers and not torch"

lint: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

TIMED := video web detection_speed people tracking following "following large" recognition \
    "thesis speed" "masks speed" features commands
TIMED_ON_TWO_THREADS := "robots --parts teach" "detection_speed detect teach" tracking following

benchmark: $(DEV)/ready
	$(DEV)/bin/pip install -q --no-deps -r requirements/yolo.txt
	for name in $(TIMED); do $(DEV)/bin/python -m benchmarks.$$name || exit; done
	@printf '\nOn two threads:\n'
	for name in $(TIMED_ON_TWO_THREADS); do \
	    ISM_THREADS=2 $(DEV)/bin/python -m benchmarks.$$name || exit; done
	test/ros/environment/setup.sh
	test/ros/run.sh python -m benchmarks.ros_video
	test/ros/run.sh python -m benchmarks.ros_speed
	test/ros/run.sh python -m benchmarks.ros_people

clean:
	rm -rf .venv .venv-* build out *.egg-info

.venv/ready: setup.py
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e .
	touch $@

$(DEV)/ready: setup.py $(wildcard requirements/*)
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install -q -r requirements/newest.txt
	$(DEV)/bin/pip install -q --no-deps -r requirements/without-dependencies.txt -e .
	touch $@

$(HUMBLE)/ready: setup.py $(wildcard requirements/*)
	$(HUMBLE_PYTHON) -m venv $(HUMBLE)
	$(HUMBLE)/bin/pip install -q -r requirements/humble.txt
	$(HUMBLE)/bin/pip install -q --no-deps -e .
	touch $@
