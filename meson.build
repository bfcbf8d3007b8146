project(
  'kmeans_fast',
  'c', 'cython',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

cc = meson.get_compiler('c')
if not cc.compiles('typedef float v __attribute__((vector_size(16)));')
  error('The kernels need the vector extension of gcc or clang (clang-cl on Windows).')
endif

py = import('python').find_installation(pure: false)
libm = cc.find_library('m', required: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

# Contraction would fuse the exact distance's multiply and add on some CPUs and not on others.
add_project_arguments(
  cc.get_supported_arguments('-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing'),
  language: 'c',
)
add_project_arguments(
  '-Xboundscheck=False',
  '-Xwraparound=False',
  '-Xinitializedcheck=False',
  '-Xcdivision=True',
  '-Xauto_pickle=False',
  '--include-dir', meson.project_build_root(),
  '--include-dir', meson.project_source_root() / 'src/simd',
  language: 'cython',
)

subdir('src')
subdir('kmeans_fast')
