project('lloyd_loop', 'c', 'cython')

py = import('python').find_installation(pure: false)
include = run_command(
  py, '-c', 'import kmeans_fast; print(kmeans_fast.get_include())', check: true
).stdout().strip()

py.extension_module('lloyd_loop', 'lloyd_loop.pyx', c_args: '-I' + include, install: true)
