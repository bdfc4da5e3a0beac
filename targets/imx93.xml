<?xml version="1.0" encoding="UTF-8"?>
<!-- NXP's firmware gives the NPU 384 KiB of SRAM, and NXP's Vela assumes the generic U65 memory timings. -->
<target format="1" name="imx93" extends="ethos-u65-256">
  <description>NXP i.MX 93: Ethos-U65 with 256 MACs beside two Cortex-A55</description>
  <cpu name="cortex-a55"/>
  <!-- About 4 ms on the NPU, by the cycle model. The CPU's vector unit is expected to be several times as fast. -->
  <npu max-activation-products="4194304"/>
</target>
