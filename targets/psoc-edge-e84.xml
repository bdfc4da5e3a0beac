<?xml version="1.0" encoding="UTF-8"?>
<!-- The NPU and its clock are those of Infineon ML configurations for the chip, and the system SRAM is as Qt's board
     notes state it. The RRAM's speed is not known, so all timings are Arm's reference ones. -->
<target format="1" name="psoc-edge-e84" extends="ethos-u55-128">
  <description>Infineon PSOC Edge E84: Ethos-U55-128; memory timings assumed</description>
  <npu clock-mhz="400"/>
  <sram size="5M"/>
</target>
