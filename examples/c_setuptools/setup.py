from setuptools import Extension, setup

import kmeans_fast

setup(ext_modules=[Extension("palette", ["palette.c"], include_dirs=[kmeans_fast.get_include()])])
