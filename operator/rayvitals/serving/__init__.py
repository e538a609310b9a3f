"""What the webhook process and the controller process share."""
