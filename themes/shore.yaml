description: Warm paper with sea green
dark: false
background: "#faf6ee"
surface: "#ecebe2"
border: "#cfc5b2"
text: "#2f2c28"
muted: "#6b6357"
primary: "#0b6e69"
accent: "#7a3fa0"
success: "#2d6e2f"
warning: "#875800"
error: "#b32d36"
syntax:
  keyword: "#7a3fa0"
  string: "#2d6e2f"
  number: "#a34a10"
  function: "#1d5fa8"
  type: "#0b6e69"
