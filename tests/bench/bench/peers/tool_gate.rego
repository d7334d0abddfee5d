package gate

tool := data.tools[input.tool]

configuration := data.configurations[input.configuration]

reason := "notRegistered" if {
	not tool
} else := "toolDisabled" if {
	not tool.enabled
} else := "requiresAdmin" if {
	tool.requiresAdmin
	not data.admins[input.actor]
} else := "configurationGroup" if {
	configuration.groups
	not configuration.groups[tool.group]
} else := "skillAllowList" if {
	configuration.granted
	not configuration.granted[input.tool]
} else := "trustZone" if {
	tool.class > configuration.ceiling
} else := null
