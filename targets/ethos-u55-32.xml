<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="ethos-u55-32" extends="ethos-u55-128">
  <description>Ethos-U55 with 32 MACs beside a Cortex-M55</description>
  <npu config="ethos-u55-32"/>
</target>
