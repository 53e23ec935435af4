"""What both engines share: the optimiser, intervals, model matrices, survey variance."""
