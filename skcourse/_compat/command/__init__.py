"""The command that runs a program under the accelerator."""
