# conda env create && conda activate minions-nb && minions-nb lab
# Use this on an Intel Mac, for which PyPI has no wheels of Numba.
name: minions-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - chardet>=7.4.1
  - huggingface_hub>=1.14
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.4
  - lazy-loader>=0.4
  - matplotlib-base>=3.10
  - nbclient>=0.10
  - nbformat>=5.10
  - nbval>=0.11
  - numba>=0.63
  - numpy>=2.0
  - pandas>=3.0.1
  - pyarrow>=19
  - pydantic>=2.9
  - pytest>=8
  - pyyaml>=6
  - scipy>=1.15
  - tomli-w>=1.0
  - tomlkit>=0.13.2
  - tqdm>=4.66
  - traitlets>=5.14
  # For the tests.
  - distributed>=2025.1
  - jsonschema>=4.18
  - openpyxl>=3.1
  - simpy>=4.1
  - pip
  - pip:
      - python-calamine>=0.12  # newer than conda-forge has
      - --editable .
