"""Metadata lives here because the setuptools of ROS 2 Humble predates `[project]`."""

from glob import glob

from setuptools import find_packages, setup

NAME = "ism_tracker"
NODES = "detector follower pipeline player replay teacher tracker viewer web"

setup(
    name=NAME,
    version="0.1.0",
    description="Teach an object from a few examples, then detect and track it on a CPU.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "data/*.*", "data/everyday/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        "aiohttp>=3.8.1",
        "Jinja2>=3.0",
        "matplotlib>=3.5",
        "numpy>=1.21",
        "opencv-python-headless>=4.5.4",
        "Pillow>=9.0",
        "PyYAML>=6.0",
        "scikit-learn>=1.0.2",
        "scipy>=1.8",
        "threadpoolctl>=3",
        "tqdm>=4.57",
    ],
    extras_require={
        "bags": ["rosbags>=0.11.7"],
        "deep": ["huggingface_hub", "onnx", "onnxruntime>=1.16", "safetensors", "torch>=2.5,<2.15"],
        "test": ["hypothesis", "playwright", "pytest"],
    },
    entry_points={
        "console_scripts": [
            "ism-tracker = ism_tracker.cli.main:main",
            *(f"{node} = ism_tracker.ros.main:{node}" for node in NODES.split()),
        ]
    },
)
