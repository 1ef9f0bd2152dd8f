"""Learns categories from labelled biomedical abstracts and labels new MEDLINE records with them."""
