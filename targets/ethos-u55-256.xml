<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="ethos-u55-256" extends="ethos-u55-128">
  <description>Ethos-U55 with 256 MACs beside a Cortex-M55</description>
  <npu config="ethos-u55-256"/>
</target>
