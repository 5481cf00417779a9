"""Problems whose answers can be checked: generated to suit the model, or the user's own."""
