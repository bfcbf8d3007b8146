# Cython finds a cimported module by its import name, so the headers are copied to that path.
configure_file(input: '__init__.py', output: '__init__.py', copy: true)
foreach name : core_headers
  configure_file(input: core_dir / name + '.pxd', output: name + '.pxd', copy: true)
endforeach
configure_file(input: core_dir / 'binding/binding.pxd', output: 'binding.pxd', copy: true)

foreach name : core_modules + core_folders + ['capi']
  py.extension_module(
    name,
    core_dir / (name in core_folders ? name / name : name) + '.pyx',
    cython_args: ['--module-name', 'kmeans_fast._core.' + name],
    include_directories: headers,
    dependencies: name == 'job' ? [libm, openmp] : [libm],
    install: true,
    subdir: 'kmeans_fast/_core',
  )
endforeach

# A loop over registers keeps them in memory if it is not unrolled, or is turned into a memcpy.
unrolling = cc.get_id() != 'gcc' ? [] : [
  '--param=max-completely-peeled-insns=1000', '-fno-tree-loop-distribute-patterns',
]

foreach isa, build : instruction_sets
  wanted = get_option('instruction_sets')
  if (wanted.length() == 0 or isa in wanted) and cc.has_multi_arguments(build[1])
    py.extension_module(
      'kernels_' + isa,
      core_dir / 'kernels/kernels.pyx',
      cython_args: ['--module-name', 'kmeans_fast._core.kernels_' + isa],
      # Kernels are specialized by inlining with constant arguments, so inlining is not optional.
      c_args: build[1] + unrolling + [
        '-DSIMD_HEADER="@0@"'.format(build[0]),
        '-DCYTHON_INLINE=inline __attribute__((always_inline))',
      ],
      include_directories: headers,
      dependencies: libm,
      install: true,
      subdir: 'kmeans_fast/_core',
    )
  endif
endforeach
