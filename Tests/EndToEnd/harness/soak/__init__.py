"""Mixed traffic under disruptions, in which every byte, failure and record is accounted for."""
