"""The sections that set a study beside the paper of Hu et al."""
