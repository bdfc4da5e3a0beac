<?xml version="1.0" encoding="UTF-8"?>
<!-- As Arm's ML embedded evaluation kit sets it up: Vela's Ethos_U55_High_End_Embedded, and 2 MiB of SRAM. The
     platform also comes with the other configurations; extend this target and change the NPU's. -->
<target format="1" name="corstone-300" extends="ethos-u55-128">
  <description>Arm Corstone-300 reference platform: Ethos-U55-128</description>
  <sram size="2M"/>
</target>
