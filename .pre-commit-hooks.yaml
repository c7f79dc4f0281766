- id: check-golden
  name: check-golden
  description: Emit every case and compare it with its pin.
  entry: check-golden --evidence none
  language: system  # Emitters need the environment that has your compiler.
  pass_filenames: false
  always_run: true
