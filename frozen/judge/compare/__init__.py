"""One candidate against its control: the verdict, slices, lifts and large gains."""
