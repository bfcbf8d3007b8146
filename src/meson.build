# What is built from this folder. kmeans_fast/_core/meson.build builds it, under its import name.

core_modules = [
  'boxes', 'codebook', 'errors', 'fit', 'frame', 'hartigan', 'index', 'job', 'lloyd', 'macqueen',
  'medoids', 'metric', 'online', 'plan', 'potential', 'prepare', 'query', 'residuals', 'rules',
  'search', 'seeding', 'skip', 'sort', 'stepper', 'sums', 'survey', 'table', 'transport', 'update',
]
core_folders = ['binding', 'hierarchy']  # modules that include their parts
core_headers = core_modules + ['heap', 'structs']
core_dir = meson.current_source_dir()
headers = include_directories('simd', '../kmeans_fast/include')

# Each instruction set's vector header and compiler flags. kmeans_fast/_isa.py ranks them.
instruction_sets = {'portable': ['portable.h', []]}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mpopcnt']
  avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  instruction_sets += {
    'avx2': ['avx2.h', avx2],
    'avxvnni': ['avx2.h', avx2 + ['-mavxvnni']],
    'avx512': ['avx512.h', avx512],
    'avx512vnni': ['avx512.h', avx512 + ['-mavx512vnni']],
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {
    'neon': ['neon.h', []],
    'neondot': ['neon.h', ['-march=armv8.2-a+dotprod']],
  }
endif
