<!-- For WinSW, which runs a program as a Windows service. See docs/install.md. -->
<service>
  <id>streamsde</id>
  <name>streamsde</name>
  <description>Forecasts and alarms for MQTT sensors</description>
  <executable>%BASE%\venv\Scripts\streamsde.exe</executable>
  <startarguments>run -c "%BASE%\streamsde.toml"</startarguments>
  <stoparguments>stop -c "%BASE%\streamsde.toml"</stoparguments>
  <workingdirectory>%BASE%</workingdirectory>
  <onfailure action="restart" delay="10 sec"/>
  <log mode="roll-by-size"/>
</service>
