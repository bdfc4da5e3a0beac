/* Everything in the instruction TCM at address 0, with the vector table first. */
SECTIONS
{
  .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
