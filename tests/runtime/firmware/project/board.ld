/* The NPU's and the CPU's constants lie in DDR, and the rest of each bundle where any code or data would. */
MEMORY
{
  itcm : ORIGIN = 0, LENGTH = 512K
  sram : ORIGIN = 0x21000000, LENGTH = 4M
  ddr : ORIGIN = 0x60000000, LENGTH = 64M
}

SECTIONS
{
  .npu : {
    mixed_weights = .;
    *(.rodata.npuc.weights.mixed)
    mixed_stream = .;
    *(.rodata.npuc.streams.mixed)
    *(.rodata.npuc.weights.* .rodata.npuc.streams.*)
    . = ALIGN(64);
    sparse_constants = .;
    *(.rodata.npuc.constants.sparse)
  } > ddr
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > itcm
  .data : { *(.data*) *(.bss*) } > sram
  /DISCARD/ : { *(.ARM.exidx*) }
}
