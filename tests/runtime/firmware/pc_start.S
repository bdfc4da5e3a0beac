/* From reset to 64-bit mode with AVX-512 on, and the first 4 GiB mapped to themselves. */
        .set ROM, 0xFFFF0000

        .section .start, "ax"
        .code16
        .globl start
start:  movl $0x2003, 0x1000            /* The top page table points at the next, */
        movl $0x00000083, 0x2000        /* which maps the lowest gigabyte */
        movl $0xC0000083, 0x2018        /* and the one with the ROM. */
        movl $0x1000, %eax
        movl %eax, %cr3
        movl $0x40620, %eax             /* CR4: OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
        movl %eax, %cr4
        movl $0xC0000080, %ecx          /* EFER: long mode */
        rdmsr
        orl $0x100, %eax
        wrmsr
        lgdtl %cs:(gdt_pointer - start)
        movl $0x80000033, %eax          /* CR0: paging, protection, the FPU */
        movl %eax, %cr0
        ljmpl $8, $(ROM + long_mode - start)

        .code64
long_mode:
        xorl %ecx, %ecx
        xorl %edx, %edx
        movl $0xE7, %eax                /* XCR0: x87, SSE, AVX and the three parts of AVX-512 */
        xsetbv
        movl $0x200000, %esp
        call run
        movl %eax, %edi
        call finish
        ud2

        .balign 8
gdt:    .quad 0, 0x00209B0000000000
gdt_pointer:
        .word 15
        .long ROM + gdt - start

        .section .reset, "ax"
        .byte 0xE9, 0x0D, 0x00          /* A 16-bit jump that wraps around to `start`. */
        .balign 16
