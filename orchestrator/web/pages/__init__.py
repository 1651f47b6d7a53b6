"""The pages under `/sessions`: rendered here, with one stylesheet and one optional script."""
