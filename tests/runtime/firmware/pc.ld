/* The last 64 KiB of the ROM, as a flat file. */
OUTPUT_FORMAT(binary)
SECTIONS
{
  .text 0xFFFF0000 : { KEEP(*(.start)) *(.text*) *(.rodata*) }
  .reset 0xFFFFFFF0 : { KEEP(*(.reset)) }
  /DISCARD/ : { *(.eh_frame*) *(.note*) }
}
