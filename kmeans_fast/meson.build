install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'kmeans_fast',
  exclude_files: ['meson.build', '_core/meson.build'],
  exclude_directories: [
    '__pycache__', '_core/__pycache__', 'estimators/__pycache__', 'hierarchy/__pycache__',
  ],
  install_tag: 'python-runtime',
)

configure_file(input: '__init__.pxd', output: '__init__.pxd', copy: true)
subdir('_core')
